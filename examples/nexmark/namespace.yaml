# An auction site. Times are RFC 3339 text, and a table's key is its row's id.
apiVersion: millrace.dev/v1alpha1
kind: Namespace
metadata:
  name: nexmark
spec:
  ingest:
    enabled: false
  topics:
    - name: people # id, name, city, state, time
      table: true
    - name: auctions # id, item, seller, category, reserve, time, expires
      table: true
    - name: bids # auction, bidder, price, channel, url, time, extra
    - name: labels # id, label
      table: true
