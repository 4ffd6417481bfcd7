market_node_data_packages: [python3-boto3]
