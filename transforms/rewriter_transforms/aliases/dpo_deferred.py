from rewriter_transforms.dpo.deferred import *
