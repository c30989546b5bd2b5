# The bids on one auction in every 123.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: nexmark-q2
spec:
  namespace: nexmark
  query: |
    SELECT auction, price FROM bids WHERE auction % 123 = 0
  topic:
    name: q2
