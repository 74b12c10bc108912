-- Set a field of a hash, or delete it. Unlike a plain HSET, this also works while Redis is full.
-- Takes:   key, field, value
-- include base

if args.value then call('HSET', args.key, args.field, args.value) else call('HDEL', args.key, args.field) end
return {}
