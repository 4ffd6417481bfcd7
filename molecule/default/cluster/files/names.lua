function slurm_job_submit(job, partitions, user)
    if job.name == "forbidden" then
        slurm.log_user("the site forbids this name")
        return slurm.ERROR
    end
    if job.name == "by-the-site" then job.partition = "physical" end
    return slurm.SUCCESS
end

function slurm_job_modify(job, record, partitions, user)
    return slurm.SUCCESS
end
