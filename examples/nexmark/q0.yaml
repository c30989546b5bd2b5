# Every bid, as it is.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: nexmark-q0
spec:
  namespace: nexmark
  query: |
    SELECT auction, bidder, price, time, extra FROM bids
  topic:
    name: q0
