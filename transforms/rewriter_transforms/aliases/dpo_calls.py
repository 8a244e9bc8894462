from rewriter_transforms.dpo.calls import *
