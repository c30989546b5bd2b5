# Each bidder's last bid on each auction.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: nexmark-q18
spec:
  namespace: nexmark
  query: |
    SELECT DISTINCT ON (bidder, auction) auction, bidder, price, channel, url, time, extra
    FROM bids
    ORDER BY bidder, auction, time::timestamptz DESC
  topic:
    name: q18
