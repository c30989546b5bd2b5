# How many bids each bidder made in each session.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: nexmark-q11
spec:
  namespace: nexmark
  query: |
    SELECT bidder, window_start, window_end, count(*) AS bids FROM bids GROUP BY bidder
  window:
    gap: 10s
  eventTime:
    bids: time
  topic:
    name: q11
