from rewriter_transforms.dpo.calls import *
from rewriter_transforms.dpo.fused_head import *
