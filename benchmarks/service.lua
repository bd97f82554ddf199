-- wrk's arguments: the share of writes, events in a write, and files of user IDs and of item IDs.
local share, batch, users, items
local reads, writes = {}, {}

local function lines(file)
  local all = {}
  for line in io.lines(file) do all[#all + 1] = line end
  return all
end

local function any(list) return list[math.random(#list)] end

local function events(count)
  local parts = {}
  for i = 1, count do parts[i] = string.format('{"user_id":"%s","item_id":"%s"}', any(users), any(items)) end
  return count == 1 and parts[1] or "[" .. table.concat(parts, ",") .. "]"
end

-- Requests are made beforehand, so that wrk leaves the processors to the service.
function init(arguments)
  share, batch, users, items = tonumber(arguments[1]), tonumber(arguments[2]), lines(arguments[3]), lines(arguments[4])
  local path = wrk.path .. (wrk.path:find("?", 1, true) and "&" or "?")
  for i, user in ipairs(users) do reads[i] = wrk.format("GET", path .. "user_id=" .. user) end
  wrk.headers["Content-Type"] = "application/json"
  for i = 1, share > 0 and math.max(200, 50000 / batch) or 0 do
    writes[i] = wrk.format("POST", "/v1/interactions", nil, events(batch))
  end
end

function request() return any(math.random() < share and writes or reads) end

function done(summary, latency)
  local failed = 0
  for _, count in pairs(summary.errors) do failed = failed + count end
  print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3, failed)
end
