-- Set fields of the hash that redis_store.py describes, unless the run is gone.
-- Takes:   run; fields, a table of values by name
-- include runs

if is_gone(get_run(args.run)) or FULL then return {} end
for name, value in pairs(args.fields) do call('HSET', Key.OF_FEATURE(args.run, 'repetitions'), name, value) end
return {}
