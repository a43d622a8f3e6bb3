-- Optional. Refuses a job at submission if its partition forbids its gpuenv profile. Without this, such a job fails
-- only when it starts, after its wait in the queue. It also keeps a job off the nodes whose GPU or driver cannot run it.
--
-- Copy it beside slurm.conf as cli_filter.lua, and set CliFilterPlugins=lua. If you have a cli_filter.lua already, copy
-- all but the last three functions into it. Call gpuenv_restore_exclude(options) from your slurm_cli_setup_defaults,
-- and return gpuenv_pre_submit(options, offset) from your slurm_cli_pre_submit.

-- Give the whole path if the command is not on every user's PATH. If it is not found, every job is let through.
local gpuenv_command = "gpuenv"
-- Set this to false if a job_submit plugin chooses the partition for jobs that name none.
local gpuenv_checks_default_partition = true

local function gpuenv_quoted(text)
    return "'" .. text:gsub("'", "'\\''") .. "'"
end

-- The options that tell which nodes the job can get, and whether Slurm takes it. gpuenv gives them to
-- `sbatch --test-only`, so add any other that your job_submit plugin requires.
local gpuenv_options = {
    "gres", "gres-flags", "gpus", "gpus-per-node", "gpus-per-socket", "gpus-per-task", "tres-per-task", "exclusive",
    "constraint", "prefer", "batch", "exclude", "nodelist", "nodefile", "reservation", "nodes", "segment", "ntasks",
    "ntasks-per-node", "ntasks-per-socket", "ntasks-per-core", "ntasks-per-gpu", "cpus-per-task",
    "cpus-per-gpu", "mincpus", "mem", "mem-per-cpu", "mem-per-gpu", "tmp", "hint", "sockets-per-node",
    "cores-per-socket", "threads-per-core", "extra-node-info", "core-spec", "thread-spec", "account", "qos", "time",
    "time-min", "deadline", "licenses", "job-name", "comment", "wckey", "mcs-label", "chdir", "export",
}
-- Those that take no value.
local gpuenv_flags = {"contiguous", "overcommit", "oversubscribe", "spread-job", "use-min-nodes"}

-- Nil if it is not set, or if this command or this release of Slurm does not have it.
local function gpuenv_option(options, name)
    local _, value = pcall(function() return options[name] end)
    if type(value) ~= "string" or value == "" or value == "unset" or value == "invalid-context" then return nil end
    -- Slurm gives some values in a form that it does not take back.
    if value == "0?" then return "0" end
    if name == "extra-node-info" then return (value:gsub("^:", "*:")) end
    return name == "exclusive" and (value == "exclusive" or value == "allocation") and "" or value
end

local function gpuenv_command_line()
    local file, words = io.open("/proc/self/cmdline"), {}
    if not file then return words end
    for word in file:read("*a"):gmatch("[^%z]+") do table.insert(words, word) end
    file:close()
    return words
end

-- The job's options, and then its command if that is known. Nil if Slurm does not tell them. The second
-- result is whether it asks for GPUs.
local function gpuenv_job_words(options, offset)
    local words, has_gpus = {}, false
    -- An option's value does not tell whether it was given.
    local has_json, json = pcall(slurm.json_cli_options, options)
    if not (has_json and json) then return nil end
    local function is_given(name) return json:find('"' .. name .. '":', 1, true) end
    for _, name in ipairs(gpuenv_flags) do
        if is_given(name) then table.insert(words, "--" .. name .. "=") end
    end
    for _, name in ipairs(gpuenv_options) do
        local value = is_given(name) and gpuenv_option(options, name)
        if value then table.insert(words, gpuenv_quoted("--" .. name .. "=" .. value)) end
        has_gpus = has_gpus or (value and (name:find("^gpus") or name:find("res$") or name:find("^tres") or value == ""))
    end
    if not has_gpus then return table.concat(words, " "), false end
    local wrap = gpuenv_option(options, "wrap")
    local command = wrap and {"/bin/sh", "-c", wrap} or options["argv"] or {}
    -- salloc does not tell its command, so gpuenv finds that behind its options.
    if options["type"] == "salloc" and #command == 0 then command = gpuenv_command_line() end
    -- A script on standard input cannot be read here. Only srun has a command for each component of a job.
    local has_own = offset == 0 or options["type"] == "srun"
    local is_known = has_own and #command > 0
    if is_known then table.insert(words, "--") end
    for _, word in ipairs(is_known and command or {}) do table.insert(words, gpuenv_quoted(word)) end
    return table.concat(words, " "), true
end

-- Slurm carries --exclude over to the next component of a heterogeneous job, which must get only the user's own.
local gpuenv_own_exclude, gpuenv_set_exclude

local function gpuenv_restore_exclude(options)
    if gpuenv_set_exclude and options["exclude"] == gpuenv_set_exclude then options["exclude"] = gpuenv_own_exclude end
    gpuenv_set_exclude = nil
end

-- Whether a word of this component on the command line ends with `text`.
local function gpuenv_is_typed(text, offset)
    local component = 0
    for _, word in ipairs(gpuenv_command_line()) do
        if word == ":" then component = component + 1 end
        if component == offset and word:sub(-#text) == text then return true end
    end
    return false
end

local function gpuenv_pre_submit(options, offset)
    -- salloc sets up defaults only once, so by now it may have read the same nodes from the user.
    if gpuenv_set_exclude and gpuenv_is_typed(gpuenv_set_exclude, offset) then gpuenv_set_exclude = nil end
    gpuenv_restore_exclude(options)
    local name = (options["spank"]["gpuenv"] or {})["gpuenv"] or os.getenv("GPUENV") or ""
    local partitions = options["partition"] or ""
    -- A step does not wait in the queue, and its partition is its job's.
    local is_step = options["type"] == "srun" and (os.getenv("SLURM_JOB_ID") or tonumber(options["jobid"] or ""))
    local is_elsewhere = (options["clusters"] or "") ~= ""
    if name == "" and (os.getenv("SLURM_GPUENV") or "") == "" then return slurm.SUCCESS end
    if is_step or is_elsewhere or options["type"] == "scrontab" then return slurm.SUCCESS end
    if partitions == "" and not gpuenv_checks_default_partition then return slurm.SUCCESS end
    local job, has_gpus = gpuenv_job_words(options, offset or 0)
    if name:lower() == "none" or (name:lower() == "auto" and not has_gpus) then return slurm.SUCCESS end

    local command = gpuenv_quoted(gpuenv_command)
    -- Linux passes no more than 128 KiB to a shell in one piece.
    if job and #job >= 100000 then job = nil end
    local flags = (job and "" or "--options-unknown") .. (options["type"] == "sbatch" and "" or " --no-batch")
    local pipe = io.popen(string.format("command -v %s >/dev/null && %s admit %s --partition %s -- %s %s </dev/null",
        command, command, flags, gpuenv_quoted(partitions), gpuenv_quoted(name), job or ""))
    if not pipe then return slurm.SUCCESS end
    local answer = "\n" .. pipe:read("*a")
    pipe:close()
    if answer == "\nrefused\n" then return slurm.ERROR end
    for allowing in answer:gmatch("\npartitions ([^\n]+)") do options["partition"] = allowing end
    for nodes in answer:gmatch("\nexclude ([^\n]+)") do
        gpuenv_own_exclude, gpuenv_set_exclude = gpuenv_option(options, "exclude") or "", nodes
        options["exclude"] = nodes
    end
    return slurm.SUCCESS
end

function slurm_cli_setup_defaults(options, early_pass)
    gpuenv_restore_exclude(options)
    return slurm.SUCCESS
end

function slurm_cli_pre_submit(options, offset)
    return gpuenv_pre_submit(options, offset)
end

function slurm_cli_post_submit(offset, job_id, step_id)
    return slurm.SUCCESS
end
