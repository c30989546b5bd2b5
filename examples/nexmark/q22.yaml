# Each bid with the first three folders of its URL.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: nexmark-q22
spec:
  namespace: nexmark
  query: |
    SELECT auction, bidder, price, channel, parts[4] AS folder1, parts[5] AS folder2, parts[6] AS folder3
    FROM (
      SELECT auction, bidder, price, channel, string_to_array(url, '/') AS parts
      FROM bids
    ) split
  topic:
    name: q22
