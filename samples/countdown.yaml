# Streams server-sent events: the caller gets each one as it is yielded.
#   curl -N $URL
apiVersion: serverless.kyma-project.io/v1alpha2
kind: Function
metadata:
  name: countdown
spec:
  runtime: nodejs26
  source:
    inline:
      source: |
        import { setTimeout as sleep } from "node:timers/promises";

        export async function* main(event) {
          event.setResponseContentType("text/event-stream");
          for (const count of [3, 2, 1]) {
            yield `data: ${count}\n\n`;
            await sleep(500);
          }
        }
