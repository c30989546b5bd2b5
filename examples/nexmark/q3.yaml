# Who in Oregon, Idaho or California sells something in category 10.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: nexmark-q3
spec:
  namespace: nexmark
  query: |
    SELECT p.name, p.city, p.state, a.id AS auction
    FROM auctions a
    JOIN people p ON p.id = a.seller
    WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA')
  topic:
    name: q3
