# The highest bids of each ten seconds.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: nexmark-q7
spec:
  namespace: nexmark
  query: |
    SELECT b.auction, b.bidder, b.price, b.time
    FROM (SELECT window_start, max(price) AS price FROM bids) highest
    JOIN bids b ON b.price = highest.price AND b.time::timestamptz >= highest.window_start
  window:
    size: 10s
    emit: Final
  # A window's row has the time of its last bid, so the join only looks back.
  join:
    before: 10s
  eventTime:
    bids: time
  topic:
    name: q7
