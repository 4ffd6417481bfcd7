# shellcheck shell=sh
# Written by Tigon. squeue's usual columns, and then what a cloud or a real-time job has done to the job.
if [ -z "${SQUEUE_FORMAT:-}${SQUEUE_FORMAT2:-}" ]; then
    export SQUEUE_FORMAT2="JobArrayID:.18 ,Partition:.9 ,Name:.8 ,UserName:.8 ,StateCompact:.2 ,TimeUsed:.10 ,NumNodes:.6 ,ReasonList: ,admin_comment:"
fi
