# A derived topic is an ordinary one, so another can be derived from it: om_billing_invoices.
apiVersion: millrace.dev/v1alpha1
kind: MaterializedTopic
metadata:
  name: invoices
spec:
  namespace: billing
  query: |
    SELECT id AS orderId,
           customer,
           (total * 1.19)::numeric(12, 2) AS gross,
           CASE WHEN total >= 1000 THEN 'manual' ELSE 'automatic' END AS review
    FROM german_orders
