"""Amazon's EC2, through boto3."""
