# The mean winning price in each category.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: nexmark-q4
spec:
  namespace: nexmark
  query: |
    WITH winners AS (
      SELECT a.id, a.category, max(b.price) AS price
      FROM auctions a
      JOIN bids b ON b.auction = a.id AND b.time::timestamptz <= a.expires::timestamptz
      GROUP BY a.id, a.category
    )
    SELECT category, avg(price) AS mean_price FROM winners GROUP BY category
  read:
    auctions: Stream
  join:
    after: 1d # the longest that an auction may last
  eventTime:
    a: time
    b: time
  topic:
    name: q4
