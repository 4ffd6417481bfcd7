# Where the node hears of an eviction, how long it goes on alone, and its data. Without them, the role does nothing.
market_node_settings: "{{ lookup('tigon_plan', 'market_node') }}"
