from fashion_browser.training.train import train as ablate
