-- Say whether seed.lua would accept any of these seeds. This changes nothing.
-- Takes:   run; candidates, from a `SeedBatch`; reads_only
-- Returns: found
-- include admission

local run, found = get_run(args.run), false
for _, candidate in ipairs(args.candidates) do
  local fingerprint, name, site, priority, found_as, entry = unpack(candidate)
  if run.dedicated == 1 then
    found = call('SISMEMBER', Key.GIVEN_FINGERPRINTS(run.id), fingerprint) == 0
  else
    found = not has_seen(run, fingerprint) and not refusal(run, name, site, priority, found_as, entry)
  end
  if found then break end
end
return { found = found }
