-- The Argo CD health check of Polyfn's kinds. Argo CD passes the resource as the global obj, and by default
-- provides no string library.
local status = obj.status or {}
if status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "Waiting for the controller to observe generation " .. obj.metadata.generation }
end

for _, condition in ipairs(status.conditions or {}) do
  if condition.type == "Ready" then
    local health = "Progressing"
    if condition.status == "True" then
      health = "Healthy"
    elseif condition.status == "False" and condition.reason ~= "AddressPending" then
      -- AddressPending is excluded because a cloud takes minutes to provision a load balancer.
      health = "Degraded"
    end
    return { status = health, message = condition.message }
  end
end
return { status = "Progressing", message = "Waiting for the Ready condition" }
