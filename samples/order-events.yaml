# Handles CloudEvents, in binary or structured mode.
#   curl $URL -H 'ce-type: order.created' -H 'ce-source: shop' --json '{"id": 7}'
apiVersion: serverless.kyma-project.io/v1alpha2
kind: Function
metadata:
  name: order-events
spec:
  runtime: python312
  source:
    inline:
      source: |
        def main(event, context):
            if event.get("type") != "order.created":
                return {"status": "event_ignored"}
            print("new order:", event.get("data"))
            return {"status": "order_processed"}
