"""The bucket that the elastic cluster's bought nodes take their data from. Without it they cannot join."""

import boto3


def stocked(lab):
    """A client of the lab's S3."""
    key = lab.cloud_settings("amazon")["credentials"]
    s3 = boto3.Session(key["id"], key["secret"], region_name="eu-west-1").client("s3", endpoint_url=key["endpoint"])
    if not s3.list_buckets()["Buckets"]:
        s3.create_bucket(Bucket="survey", CreateBucketConfiguration={"LocationConstraint": "eu-west-1"})
        for name, body in (("sky/README", b"stars\n"), ("sky/tiles/1.dat", bytes(2**20)), ("skylight", b"other")):
            s3.put_object(Bucket="survey", Key=name, Body=body)
    return s3
