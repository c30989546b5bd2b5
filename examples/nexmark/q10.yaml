# Every bid, with the day and the minute under which a sink would file it.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: nexmark-q10
spec:
  namespace: nexmark
  query: |
    SELECT auction, bidder, price, time, extra,
           time::timestamptz::date AS day,
           to_char(time::timestamptz, 'HH24:MI') AS minute
    FROM bids
  topic:
    name: q10
