package main

type Counter struct{ sum uint64 }

//go:noinline
func (counter *Counter) Add(count uint64) {
	for i := uint64(0); i < count; i++ {
		counter.sum += counter.sum>>3 ^ i
	}
}

//go:noinline
func cold(done chan bool) {
	new(Counter).Add(200_000_000)
	done <- true
}

func main() {
	done := make(chan bool)
	go cold(done)
	<-done
}
