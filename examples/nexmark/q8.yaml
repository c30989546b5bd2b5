# People who opened an auction in the same ten seconds in which they signed up.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: nexmark-q8
spec:
  namespace: nexmark
  query: |
    SELECT p.id, p.name, p.window_start
    FROM (SELECT id, name, window_start FROM people GROUP BY id, name) p
    JOIN (SELECT seller, window_start FROM auctions GROUP BY seller) a
      ON a.seller = p.id AND a.window_start = p.window_start
  read:
    people: Stream
    auctions: Stream
  window:
    size: 10s
    emit: Final
  # A group's row has the time of its last record, which may lie anywhere in the window.
  join:
    before: 10s
    after: 10s
  eventTime:
    people: time
    auctions: time
  topic:
    name: q8
