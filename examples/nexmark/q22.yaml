# Each bid with the first three folders of its URL.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: nexmark-q22
spec:
  namespace: nexmark
  query: |
    SELECT auction, bidder, price, channel, path[1] AS folder1, path[2] AS folder2, path[3] AS folder3
    FROM (
      SELECT auction, bidder, price, channel, string_to_array(substring(url FROM '//[^/]+/(.*)'), '/') AS path
      FROM bids
    ) split
  topic:
    name: q22
