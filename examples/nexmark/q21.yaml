# Bids with a channel's id: a fixed one for four known channels, and otherwise the one in the URL.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: nexmark-q21
spec:
  namespace: nexmark
  query: |
    WITH identified AS (
      SELECT auction, bidder, price, channel,
             CASE lower(channel)
               WHEN 'apple' THEN '0'
               WHEN 'google' THEN '1'
               WHEN 'facebook' THEN '2'
               WHEN 'baidu' THEN '3'
               ELSE substring(url FROM '[?&]channel_id=([^&]*)')
             END AS channel_id
      FROM bids
    )
    SELECT * FROM identified WHERE channel_id IS NOT NULL
  topic:
    name: q21
