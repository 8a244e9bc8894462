from rewriter_transforms.dpo.chunks import *
