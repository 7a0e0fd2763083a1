"""An ensemble of TnT taggers, each trained on a transformed copy of one corpus."""
