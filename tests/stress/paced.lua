-- For wrk: a light, steady load on ShopServer.java, with some requests that fail.
local count = 0

function request()
  count = count + 1
  if count % 10 == 0 then
    return wrk.format("GET", "/report")
  elseif count % 50 == 1 then
    return wrk.format("GET", "/missing/" .. count)
  end
  return wrk.format("GET", "/cart/" .. count)
end

function delay()
  return 100
end
