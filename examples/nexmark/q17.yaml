# Each auction's bids and prices, by the day.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: nexmark-q17
spec:
  namespace: nexmark
  query: |
    SELECT auction, window_start::date AS day,
           count(*) AS bids,
           count(*) FILTER (WHERE price < 10000) AS low_bids,
           count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
           count(*) FILTER (WHERE price >= 1000000) AS high_bids,
           min(price) AS lowest, max(price) AS highest, avg(price) AS mean, sum(price) AS total
    FROM bids
    GROUP BY auction
  window:
    calendar: Day
  eventTime:
    bids: time
  topic:
    name: q17
