-- Requeue leases whose tasks will never start.
-- Takes:   tokens
-- include leases

for _, token in ipairs(args.tokens) do
  local lease = get_lease(token)
  if lease and (lease.state == 'sent' or lease.state == 'retrying') then requeue(lease) end
end
return {}
