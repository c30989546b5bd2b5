# For each seller, the mean winning price of the ten auctions that end last.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: nexmark-q6
spec:
  namespace: nexmark
  query: |
    WITH winners AS (
      SELECT a.id, a.seller, a.expires::timestamptz AS expires, max(b.price) AS price
      FROM auctions a
      JOIN bids b ON b.auction = a.id AND b.time::timestamptz <= a.expires::timestamptz
      GROUP BY a.id, a.seller, a.expires::timestamptz
    ), numbered AS (
      SELECT seller, price, row_number() OVER (PARTITION BY seller ORDER BY expires DESC, id DESC) AS place
      FROM winners
    )
    SELECT seller, avg(price) AS mean_price FROM numbered WHERE place <= 10 GROUP BY seller
  read:
    auctions: Stream
  join:
    after: 1d # the longest that an auction may last
  eventTime:
    a: time
    b: time
  topic:
    name: q6
