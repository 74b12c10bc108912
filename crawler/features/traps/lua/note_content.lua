-- Remember what a page holds, and say what of it is new.
-- Takes:   run; page, a hash of its URL; texts, the hashes of its pieces without what repeats the URL;
--          written, their hashes as they were written; combination, a hash of them all; max_sightings
-- Returns: new, the positions of the new pieces; was_new, if an earlier try at this page found some;
--          sightings, the number of pages with this combination so far, which stops at max_sightings + 1
-- include seen_content

local run = get_run(args.run)
if is_gone(run) or FULL then return { new = {}, was_new = true, sightings = 1 } end
local seen, new = open_seen_content(run), {}

local members = {}
for position, text in ipairs(args.texts) do
  members[#members + 1] = text
  if args.written[position] ~= text then members[#members + 1] = args.written[position] end
end
local unseen = seen.add_all(members)
local function is_first_sighting(member)
  local is_first = unseen[member] or false
  unseen[member] = false
  return is_first
end

-- Several pieces may be written differently and have one text.
local is_new_text = {}
for position, text in ipairs(args.texts) do
  if is_new_text[text] == nil then is_new_text[text] = is_first_sighting(text) end
  local written, is_new = args.written[position], is_new_text[text]
  -- A footer's "since 1998" is the same footer on page 1998, where it seems to repeat the URL.
  if written ~= text and not is_first_sighting(written) then is_new = false end
  if is_new then new[#new + 1] = position - 1 end
end

local was_new = seen.has(args.page)
if #new > 0 then seen.add(args.page) end
local sightings = 1
while sightings <= args.max_sightings and not seen.add(args.combination .. sightings) do sightings = sightings + 1 end
seen.close()
return { new = new, was_new = was_new, sightings = sightings }
