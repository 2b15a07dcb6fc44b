local Folder = require("spec.support.folder")
local command = require("spec.support.command")
local shell = require("spec.support.shell")
local socket = require("socket")
local walkers = require("spec.support.walkers")

local POLICY = 'return { tiers = { { name = "all", rate = 30 } } }'
local KEY = "^" .. ("%x"):rep(64) .. "\n$"
local NO_ROOM = "ulimit -f 1"

describe("the files that commands write:", function()
  local folder, trace

  local function at(name) return folder.path .. "/" .. name end
  local function sim(...) return { "sim", "--trace", trace, ... } end
  local function serve(key) return { "serve", "--listen", "127.0.0.1:0", "--seconds", 0, "--key", key } end

  -- Runs shell code in the folder, where `tidelock` is the command.
  local function script(code)
    local executable = shell.quote(shell.BUILD .. "/tidelock")
    return ('t=$(realpath %s); tidelock() { "$t" "$@"; }; cd %s; %s'):format(executable, folder.path, code)
  end
  local function here(code) return shell.output(script(code)) end
  local function listing() return (here("LC_ALL=C ls -A"):gsub("\n", " ")) end

  local function with_mounts(name, code, check)
    if not shell.succeeds("unshare -rm mount -t tmpfs none /tmp 2>/dev/null") then
      return pending(name .. " (this user may not mount)")
    end
    it(name, function() check(shell.output("unshare -rm sh -c " .. shell.quote(script(code)) .. " 2>&1")) end)
  end

  before_each(function()
    folder = Folder.new()
    trace = folder:write("trace.csv", walkers(2))
  end)
  after_each(function() folder:remove() end)

  describe("a report or dump", function()
    it("replaces an earlier one through a symlink, and keeps its mode", function()
      here("mkdir out; ln -s out/r.html r.html; tidelock sim --trace trace.csv --report r.html; chmod 640 out/r.html")
      command.output(sim("--report", at("r.html"), "--link", "mobile"))
      assert.matches("mobile link.*</html>\n$", folder:read("out/r.html"))
      assert.equal("640\nr.html\n", here("test -L r.html && stat -c %a out/r.html && ls -A out"))
    end)

    it("replaces nothing of another sort", function()
      command.output(sim("--report", at("r.html"), "--dump", at("d.csv")))
      folder:write("policy.lua", POLICY)
      folder:write("notes.txt", "Mine")
      folder:write("other.csv", walkers(1))
      for flag, other in pairs({ ["--report"] = "d.csv", ["--dump"] = "r.html" }) do
        for _, name in ipairs({ "policy.lua", "notes.txt", "other.csv", other }) do
          local before = folder:read(name)
          assert.matches("would overwrite .*, which is not a", command.refusal(sim(flag, at(name))))
          assert.equal(before, folder:read(name))
        end
      end
    end)

    it("replaces a file that is named as its own sort", function()
      command.output(sim("--report", folder:write("old.HTML", "old"), "--dump", folder:write("old.csv", "old")))
      assert.same({ "<!", "no" }, { folder:read("old.HTML"):sub(1, 2), folder:read("old.csv"):sub(1, 2) })
    end)

    it("replaces no file that a policy requires, even an empty one", function()
      local policy, part = folder:write("policy.lua", 'require("part") ' .. POLICY), folder:write("part.lua", "")
      assert.matches("would overwrite an input", command.refusal(sim("--policy", policy, "--report", part)))
      local tune = { "tune", "--trace", trace, "--policy", policy, "--budget", 500, "--force", "--out", part }
      assert.matches("would overwrite an input", command.refusal(tune))
    end)

    it(
      "cannot share a file with the other",
      function() assert.matches("the same file", command.refusal(sim("--report", at("a"), "--dump", at("./a")))) end
    )

    it("goes to standard output, wherever that leads, and to a pipe", function()
      assert.matches("^<!doctype.*</html>\ntrace.csv: ", command.output(sim("--report", "/dev/stdout")))
      here("echo first >log; tidelock sim --trace trace.csv --report /dev/stdout >>log")
      assert.matches("^first\n<!doctype.*</html>\ntrace.csv: ", folder:read("log"))
      local piped = here("mkfifo p; tidelock sim --trace trace.csv --dump p >/dev/null & timeout 30 cat p; wait")
      assert.matches("^now,time,id,x,y,z,yaw\n%d", piped)
    end)

    it("stays as it was when the writing fails", function()
      for flag, name in pairs({ ["--report"] = "r.html", ["--dump"] = "d.csv" }) do
        command.output(sim(flag, at(name)))
        local before = folder:read(name)
        assert.matches(name .. ": File too large", command.refusal(sim(flag, at(name), "--link", "tor"), NO_ROOM))
        assert.equal(before, folder:read(name))
      end
      assert.equal("d.csv r.html trace.csv ", listing())
    end)

    describe("of a long run", function()
      local function long(...)
        local rows = { "time,id,x,y" }
        for hour = 0, 200 do
          rows[#rows + 1] = ("%d,1,%d,0"):format(hour * 3600, hour)
        end
        return { "sim", "--trace", folder:write("long.csv", table.concat(rows, "\n")), ... }
      end

      it("is refused at once where it cannot be written", function()
        assert.matches("^%-%-report: .*No such file", command.refusal(long("--report", at("no/r.html")), "ulimit -t 5"))
        assert.matches("^%-%-report: .*Is a directory", command.refusal(long("--report", folder.path), "ulimit -t 5"))
      end)

      for signal, status in pairs({ INT = 130, TERM = 143 }) do
        it("stays as it was after SIG" .. signal .. ", with nothing beside it", function()
          command.output(sim("--report", at("r.html"), "--dump", at("d.csv")))
          local before = { folder:read("r.html"), folder:read("d.csv") }
          -- A job in the background starts with SIGINT ignored.
          local words = table.concat(long("--report", "r.html", "--dump", "d.csv"), " ")
          local job = shell.start(script('ulimit -t 30; echo $$; exec env --default-signal "$t" ' .. words))
          local id = job:read_line()
          local deadline = socket.gettime() + 30
          while here("find . -name '.tidelock-*' -size +2 2>/dev/null; true") == "" do
            assert(socket.gettime() < deadline, "the dump never began")
          end
          shell.output(("kill -%s %s"):format(signal, id))
          assert.equal(status, select(2, job:finish()))
          assert.same(before, { folder:read("r.html"), folder:read("d.csv") })
          assert.equal("d.csv long.csv r.html trace.csv ", listing())
        end)
      end
    end)

    with_mounts(
      "is written in place where it is mounted by itself, even in a read-only folder",
      [[set -e; mkdir ro; touch a b c ro/d; mount --bind a b
        mount --bind ro ro; mount -o remount,bind,ro ro; mount --bind c ro/d
        for out in b ro/d; do tidelock sim --trace trace.csv --report $out; done]],
      function()
        assert.matches("^<!doctype.*</html>\n$", folder:read("a"))
        assert.equal(folder:read("a"), folder:read("c"))
        assert.equal("a b c ro trace.csv ", listing())
      end
    )
  end)

  describe("a key", function()
    with_mounts(
      "is not left behind by a full disk",
      [[mkdir disk; mount -t tmpfs -o size=8k none disk; head -c 8192 /dev/zero >disk/filler
        start() { tidelock serve --listen 127.0.0.1:0 --seconds 0 --key disk/key; }
        start; echo left: $(ls -A disk); rm disk/filler; start]],
      function(output) assert.matches("No space left on device\nleft: filler\n.*created the key", output) end
    )

    it("takes the place of an empty file, and is private", function()
      command.output(serve(folder:write("key", "")))
      assert.matches(KEY, folder:read("key"))
      assert.equal("600\n", here("stat -c %a key"))
    end)

    for _, before in ipairs({ "rm -f key", ": >key" }) do
      it("is made once by hosts that start together, after " .. before, function()
        local host = "tidelock serve --listen 127.0.0.1:0 --seconds 0 --key key 2>&1 || echo failed"
        for _ = 1, 3 do
          local output = here(("%s; for _ in 1 2 3 4; do (%s) & done; wait"):format(before, host))
          assert.same({ 1, nil }, { select(2, output:gsub("created the key", "")), output:match("failed") })
          assert.matches(KEY, folder:read("key"))
        end
        assert.equal("key trace.csv ", listing())
      end)
    end

    it("is read as PowerShell saves it, and from a pipe", function()
      local hex = ("5a"):rep(32)
      command.output(serve(folder:write("wide", "\255\254" .. (hex .. "\r\n"):gsub(".", "%0\0"))))
      here("echo " .. hex .. " | tidelock serve --listen 127.0.0.1:0 --seconds 0 --key /dev/stdin 2>&1")
    end)
  end)

  describe("a new project", function()
    it("can be started again after a failure", function()
      assert.matches("File too large", command.refusal({ "init", at("game") }, NO_ROOM))
      assert.equal("trace.csv ", listing())
      command.output({ "init", at("game") })
    end)

    it("is completed after a run that was killed, and not made twice", function()
      here("tidelock init whole; cp -r whole half; rm -r half/types half/policy.lua; tidelock init half")
      assert.equal("", here("diff -r whole half"))
      assert.matches("already, so nothing was written", command.refusal({ "init", at("half") }))
    end)
  end)
end)
