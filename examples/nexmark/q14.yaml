# Bids of between one and fifty million euros, with the part of the day and a count of the letter c.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: nexmark-q14
spec:
  namespace: nexmark
  query: |
    SELECT auction, bidder, price * 0.908 AS euros, time, extra,
           CASE
             WHEN extract(hour FROM time::timestamptz) BETWEEN 8 AND 18 THEN 'day'
             WHEN extract(hour FROM time::timestamptz) IN (7, 19) THEN 'other'
             ELSE 'night'
           END AS part_of_day,
           length(extra) - length(replace(extra, 'c', '')) AS letters_c
    FROM bids
    WHERE price * 0.908 > 1000000 AND price * 0.908 < 50000000
  topic:
    name: q14
