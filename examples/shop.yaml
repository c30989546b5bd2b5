# The shop owns its orders, and lets billing read them.
apiVersion: millrace.dev/v1alpha1
kind: Namespace
metadata:
  name: shop
spec:
  topics:
    - name: orders # in Kafka: om_shop_orders
      partitions: 6
      config:
        retention.ms: 604800000
      shareWith: [billing]
  access:
    - principal: User:app
      role: ReadWrite
