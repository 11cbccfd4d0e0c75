# Saves the last event of a topic in a state store. It needs Dapr, with components named pubsub and store.
#   curl $URL --json '{"item": "tea"}'
#   curl $URL
apiVersion: serverless.kyma-project.io/v1alpha2
kind: Function
metadata:
  name: orders
spec:
  runtime: nodejs26
  dapr:
    enabled: true
    subscriptions:
      - {pubsubName: pubsub, topic: orders}
  source:
    inline:
      source: |
        export async function main(event, { dapr }) {
          if (event["ce-topic"]) return dapr.saveState("store", "last-order", event.data);
          if (event.method === "POST") return dapr.publish("pubsub", "orders", event.data);
          return dapr.getState("store", "last-order");
        }
