import os

os.environ |= {"PJRT_DEVICE": "CPU", "TPU_SKIP_MDS_QUERY": "1"}
