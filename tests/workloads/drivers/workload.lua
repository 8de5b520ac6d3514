-- Works the compiler, the interpreter, the collector and each standard library. Nothing that it prints
-- depends on addresses or on the order of a hash table.
math.randomseed(7)

local function tree(depth) return depth == 0 and {} or {tree(depth - 1), tree(depth - 1)} end
local function nodes(t) return t[1] and 1 + nodes(t[1]) + nodes(t[2]) or 1 end
for _, mode in ipairs {"incremental", "generational"} do
  collectgarbage(mode)
  local total, finalized, weak = 0, 0, setmetatable({}, {__mode = "k"})
  for round = 1, 30 do
    local t = setmetatable(tree(10), {__gc = function() finalized = finalized + 1 end})
    weak[t], total = round, total + nodes(t)
  end
  collectgarbage()
  collectgarbage()
  print(mode, total, finalized, next(weak))
end

local words, counts = {}, {}
for i = 1, 20000 do
  local letters = {}
  for j = 1, math.random(2, 4) do letters[j] = string.char(math.random(97, 104)) end
  words[i] = table.concat(letters)
end
local text = table.concat(words, " ")
for word in text:gmatch("%a+") do counts[word] = (counts[word] or 0) + 1 end
local ranked = {}
for word in pairs(counts) do table.insert(ranked, word) end
table.sort(ranked, function(a, b) return counts[a] > counts[b] or counts[a] == counts[b] and a < b end)
print(#ranked, table.unpack(ranked, 1, 10))
print(select(2, text:gsub("%f[%w](%w)%1", string.upper)), text:find("h h.-aaaa"), ("f(a(b)c)d"):match("%b()"))
print(table.remove(ranked, 3), table.concat(table.move(ranked, 1, 4, 2, {"x"}), ","), text:reverse():sub(-20))
print(("%5d|%-8s|%.3f|%g|%x|%a|%q"):format(42, "ab", math.pi, 1e100, 255, 0.5, "a\n\0b"))
print(string.unpack("<i2 >I3 z s2 d", string.pack("<i2 >I3 z s2 d", -2, 70000, "zero", "sized", 1.5)))
print(utf8.len("häßlich €"), utf8.char(228, 8364, 0x10ffff), utf8.codepoint("€"), utf8.offset("aä€b", 4))
print(tonumber("0x1p4"), tonumber("zz", 36), tonumber("1e"), math.tointeger(3.0), "10" + 5, math.mininteger // -1)

-- Random expressions, compiled, dumped and loaded again.
local operators = {"+", "-", "*", "//", "%", "&", "|", "~", "<<", ">>", "/", "^", "and", "or", "<", "==", ".."}
local function expression(depth)
  if depth == 0 then return ({"x", "y", "3", "(-7)", "0", "2.5", "300000"})[math.random(7)] end
  return ("(%s %s %s)"):format(expression(depth - 1), operators[math.random(#operators)], expression(math.random(depth) - 1))
end
for i = 1, 3000 do
  local source = "local x, y = ... return " .. expression(3)
  local ok, value = pcall(load(string.dump(assert(load(source, "=e")), i % 2 == 0), "=e", "b"), i, -i % 9)
  if i % 10 == 0 then print(ok, value ~= value and "nan" or value) end
end
for _, source in ipairs {"x = = 1", "goto nowhere", "local a <const> = 1; a = 2", "return '\\u{110000000}'", "--[[", "for i = 1 do end"} do
  print(load(source, "=bad"))
end

local function permutations(list, n)
  if n <= 1 then return coroutine.yield(list) end
  for i = 1, n do
    list[n], list[i] = list[i], list[n]
    assert(pcall(permutations, list, n - 1))
    list[n], list[i] = list[i], list[n]
  end
end
local sum = 0
for list in coroutine.wrap(function() permutations({1, 2, 3, 4, 5, 6, 7}, 7) end) do
  sum = (sum * 31 + list[1] * list[7]) % 1000003
end
print(sum)
local closing = coroutine.create(function()
  local guard <close> = setmetatable({}, {__close = function(_, why) print("closed", why) end})
  coroutine.yield(1)
end)
print(coroutine.resume(closing), coroutine.close(closing), coroutine.resume(closing))

local Vector = {}
local function vector(x, y) return setmetatable({x = x, y = y}, Vector) end
Vector.__index = {length = function(v) return math.sqrt(v.x ^ 2 + v.y ^ 2) end}
Vector.__add = function(a, b) return vector(a.x + b.x, a.y + b.y) end
Vector.__mul = function(a, k) return vector(a.x * k, a.y * k) end
Vector.__lt = function(a, b) return a:length() < b:length() end
Vector.__tostring = function(v) return ("(%.6f, %.6f)"):format(v.x, v.y) end
local place, speed = vector(1, 0), vector(0, 1)
for _ = 1, 30000 do
  speed = speed + place * (-0.001 / place:length() ^ 3)
  place = place + speed * 0.001
end
print(place, speed, place < speed)

local function endless(n) return endless(n + 1) + 1 end
print(pcall(endless, 1))
print(xpcall(function() local t = {} return t.field.inner end, debug.traceback))
local lines = 0
debug.sethook(function() lines = lines + 1 end, "l")
nodes(tree(4))
debug.sethook()
print(lines, debug.getinfo(tree, "S").linedefined, debug.getlocal(tree, 1), (debug.getupvalue(nodes, 1)))

local file <close> = assert(io.tmpfile())
file:write(12, " ", 3.5, "\n", text):seek("set")
print(file:read("n", "n", "l", 10))
print(#file:read("a"), os.date("!%Y-%m-%d %H:%M", 86400 * 365), io.open("no/such/file"))
