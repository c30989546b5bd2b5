# Billing declares no topics. It only derives them.
apiVersion: millrace.dev/v1alpha1
kind: Namespace
metadata:
  name: billing
