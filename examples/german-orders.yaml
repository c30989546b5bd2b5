# Billing's own slice of the shop's orders, sharded by customer: om_billing_german_orders.
apiVersion: millrace.dev/v1alpha1
kind: Subscription
metadata:
  name: german-orders
spec:
  namespace: billing
  source:
    namespace: shop
    topic: orders
  filter: country = 'DE' AND total > 100
  select: id, total, customer.id AS customer
  key: customer.id
  topic:
    partitions: 12
