-- Set some fields of what `--render auto` remembers. A value of "" deletes its field.
-- Takes:   run, which may be SINGLE_PAGES; values
-- include runs

if args.run ~= SINGLE_PAGES and is_gone(get_run(args.run)) then return {} end
local key = Key.RENDERINGS(args.run)
for field, value in pairs(args.values) do
  if value == '' then call('HDEL', key, field) else call('HSET', key, field, value) end
end
-- Single pages have no run whose end would remove this.
if args.run == SINGLE_PAGES and call('PTTL', key) == -1 then call('PEXPIRE', key, DAY) end
return {}
