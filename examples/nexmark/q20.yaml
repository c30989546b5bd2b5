# The bids in category 10, each with its auction.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: nexmark-q20
spec:
  namespace: nexmark
  query: |
    SELECT b.auction, b.bidder, b.price, b.time, a.item, a.seller, a.reserve, a.expires
    FROM bids b
    JOIN auctions a ON a.id = b.auction
    WHERE a.category = 10
  topic:
    name: q20
