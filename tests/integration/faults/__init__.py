"""Groups that read on while brokers, proxies, disks and connections fail."""
