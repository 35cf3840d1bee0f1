"""Loads and runs mutated .agm files, whose checksums are right. None may crash, hang, leak or take
far more memory than the limits allow. Only a build with sanitizers shows most such faults."""

import gc
import sys

import armgemm as ag
from campaign import Campaign, in_child, read_options
from support import capped

from .judging import LIMITS, OUTCOMES, judge
from .mutations import Stock
from .originals import networks, parsed, single_nodes


class FileCampaign(Campaign):
    outcomes = OUTCOMES
    spare_bytes = 768 << 20  # ASan keeps up to 256 MB of what has been freed

    def __init__(self, options):
        super().__init__(options)
        groups = [networks().values(), *([single_nodes()] if options.node_tests else [])]
        self.originals = [[parsed(*each) for each in group] for group in groups]
        self.stock = Stock(model for group in self.originals for model in group)

    def original(self, rng):
        return rng.choice(rng.choice(self.originals))

    def judge(self, rng):
        return judge(rng.getrandbits(64), self)

    def save(self, rng, stem):
        """A file is known only once it has been tried, so that is done again, in a child."""

        def keep(contents):
            stem.with_suffix(".agm").write_bytes(contents)
            return contents

        def try_again():
            with capped(self.spare_bytes, self.cpu_seconds_a_case):
                judge(rng.getrandbits(64), self, keep)

        in_child(try_again)

    def heading(self, outcome, reason):
        is_shown = reason and self.options.errors
        return super().heading(outcome, reason) or (outcome if is_shown else None)


def main():
    campaign = FileCampaign(read_options("agm_fuzz", __doc__, errors="show each case's error"))
    ag.set_model_limits(**LIMITS)
    gc.freeze()  # so that collecting does not go over the originals
    return campaign.run()


sys.exit(main())
