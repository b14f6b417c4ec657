// An HTTP server on loopback that answers in JSON, and clients that keep it busy for three seconds.
package main

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sort"
	"sync"
	"time"
)

type order struct {
	Customer string
	Amounts  []int
}

func listOrders(response http.ResponseWriter, request *http.Request) {
	orders := make([]order, 200)
	for i := range orders {
		orders[i] = order{fmt.Sprintf("customer %d", i*7919%1000), make([]int, i%10)}
	}
	sort.Slice(orders, func(a, b int) bool { return orders[a].Customer < orders[b].Customer })
	response.Header().Set("Content-Encoding", "gzip")
	packer := gzip.NewWriter(response)
	defer packer.Close()
	json.NewEncoder(packer).Encode(orders)
}

func ask(address string, until time.Time) {
	for time.Now().Before(until) {
		response, err := http.Get(address)
		if err != nil {
			panic(err)
		}
		var orders []order
		json.NewDecoder(response.Body).Decode(&orders)
		io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
}

func main() {
	server := httptest.NewServer(http.HandlerFunc(listOrders))
	defer server.Close()
	until := time.Now().Add(3 * time.Second)
	var clients sync.WaitGroup
	for i := 0; i < 2; i++ {
		clients.Add(1)
		go func() {
			defer clients.Done()
			ask(server.URL, until)
		}()
	}
	clients.Wait()
}
