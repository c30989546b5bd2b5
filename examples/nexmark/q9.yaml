# Each auction with its winning bid: the highest, and of those the first.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: nexmark-q9
spec:
  namespace: nexmark
  query: |
    SELECT DISTINCT ON (a.id) a.id, a.item, a.seller, a.category, a.expires, b.bidder, b.price, b.time
    FROM auctions a
    JOIN bids b ON b.auction = a.id AND b.time::timestamptz <= a.expires::timestamptz
    ORDER BY a.id, b.price DESC, b.time::timestamptz
  read:
    auctions: Stream
  join:
    after: 1d # the longest that an auction may last
  eventTime:
    a: time
    b: time
  topic:
    name: q9
