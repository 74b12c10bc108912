-- Counting the requests that are dropped as duplicates although their arguments or headers differ.
--
-- A request with arguments or headers has a variant, which joins the seen set beside its fingerprint. So each
-- differing request is counted once however often it is offered, and an ordinary link adds nothing to that set.
-- include seen

-- Two more members are derived from a fingerprint. They are integers, so that the set's shards stay compact.
local function had_variant(fingerprint)
  return fingerprint:sub(1, 1) == '-' and fingerprint:sub(2) or '-' .. fingerprint
end
local function plain_variant(fingerprint) return fingerprint:sub(1, -2) end

local function counts_variants(run) return run.differing_duplicates < MAX_DIFFERING_DUPLICATES end

local function keep_variant(run, fingerprint, variant)
  if variant == '' or not counts_variants(run) then return end
  run.has_variants = 1
  mark_seen(run, variant)
  mark_seen(run, had_variant(fingerprint))
end

local function count_if_differing(run, fingerprint, variant, entry)
  if not counts_variants(run) then return end
  if variant == '' then
    if run.has_variants == 0 or not has_seen(run, had_variant(fingerprint)) then return end
    variant = plain_variant(fingerprint)
  end
  -- A redirect that has ended on this page left no variant to compare with.
  if (call('HGET', Key.CHAIN_ENDS(run.id), fingerprint) or '') ~= '' or not mark_seen(run, variant) then return end
  if run.differing_duplicates == 0 then run.differing_url = entry:match('"(https?://[^"]*)') end
  run.differing_duplicates = run.differing_duplicates + 1
end
