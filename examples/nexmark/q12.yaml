# How many bids of each bidder reached Kafka in each ten seconds. Without eventTime, the record's timestamp
# counts.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: nexmark-q12
spec:
  namespace: nexmark
  query: |
    SELECT bidder, window_start, window_end, count(*) AS bids FROM bids GROUP BY bidder
  window:
    size: 10s
  topic:
    name: q12
