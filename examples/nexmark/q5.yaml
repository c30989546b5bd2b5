# The auctions with the most bids in the last ten seconds, every two seconds.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: nexmark-q5
spec:
  namespace: nexmark
  query: |
    WITH counted AS (
      SELECT window_start, auction, count(*) AS bids FROM bids GROUP BY auction
    ), ranked AS (
      SELECT window_start, auction, bids, rank() OVER (PARTITION BY window_start ORDER BY bids DESC) AS place
      FROM counted
    )
    SELECT window_start, auction, bids FROM ranked WHERE place = 1
  window:
    size: 10s
    advance: 2s
    emit: Final
  eventTime:
    bids: time
  topic:
    name: q5
