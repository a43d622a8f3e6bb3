-- Optional. Refuses a job at submission if its partition forbids its gpuenv profile. Without this, such a job fails
-- only when it starts, after its wait in the queue.
--
-- Copy it beside slurm.conf as cli_filter.lua, and set CliFilterPlugins=lua. If you have a cli_filter.lua already, copy
-- the first half into it, and return gpuenv_pre_submit(options) from your slurm_cli_pre_submit.

-- Give the whole path if the command is not on every user's PATH. If it is not found, every job is let through.
local gpuenv_command = "gpuenv"
-- Set this to false if a job_submit plugin chooses the partition for jobs that name none.
local gpuenv_checks_default_partition = true

local function gpuenv_quoted(text)
    return "'" .. text:gsub("'", "'\\''") .. "'"
end

local function gpuenv_pre_submit(options)
    local name = (options["spank"]["gpuenv"] or {})["gpuenv"] or os.getenv("GPUENV") or ""
    local partitions = options["partition"] or ""
    -- A step does not wait in the queue, and its partition is its job's.
    local is_step = options["type"] == "srun" and (os.getenv("SLURM_JOB_ID") or tonumber(options["jobid"] or ""))
    local is_elsewhere = (options["clusters"] or "") ~= ""
    if name == "" or is_step or is_elsewhere or options["type"] == "scrontab" then return slurm.SUCCESS end
    if partitions == "" and not gpuenv_checks_default_partition then return slurm.SUCCESS end

    local command = gpuenv_quoted(gpuenv_command)
    local pipe = io.popen(string.format("command -v %s >/dev/null && %s admit --partition %s -- %s",
        command, command, gpuenv_quoted(partitions), gpuenv_quoted(name)))
    local answer = pipe:read("*l") or ""
    pipe:close()
    if answer == "refused" then return slurm.ERROR end
    local allowing = answer:match("^partitions (.+)$")
    if allowing then options["partition"] = allowing end
    return slurm.SUCCESS
end

function slurm_cli_setup_defaults(options, early_pass)
    return slurm.SUCCESS
end

function slurm_cli_pre_submit(options, offset)
    return gpuenv_pre_submit(options)
end

function slurm_cli_post_submit(offset, job_id, step_id)
    return slurm.SUCCESS
end
