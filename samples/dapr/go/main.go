// This Function uses Dapr's invocation, pub/sub, state and secrets through the Go SDK.
// It needs components named pubsub, store and secrets, and the app id orders.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	dapr "github.com/dapr/go-sdk/client"
)

func main() {
	// NewClient connects once and then returns the same client. It is first called by a
	// request, because the sidecar finishes starting only after this program listens.
	mux := http.NewServeMux()
	mux.HandleFunc("POST /order", handleOrder)
	mux.HandleFunc("GET /greeting", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })
	mux.HandleFunc("POST /dapr/events", handleEvent)
	server := &http.Server{
		Addr:              net.JoinHostPort(os.Getenv("HOST"), cmp.Or(os.Getenv("PORT"), "8080")),
		Handler:           mux,
		ReadHeaderTimeout: time.Minute,
	}

	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	go func() {
		if err := server.ListenAndServe(); stopping.Err() == nil {
			log.Fatal(err)
		}
	}()
	<-stopping.Done()
	if err := server.Shutdown(context.Background()); err != nil {
		log.Print(err)
	}
}

func handleOrder(w http.ResponseWriter, r *http.Request) {
	item, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	receipt, err := placeOrder(r.Context(), item)
	if err != nil {
		log.Print(err)
		http.Error(w, "the order failed", http.StatusBadGateway)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(receipt)
}

func placeOrder(ctx context.Context, item []byte) (map[string]any, error) {
	client, err := dapr.NewClient()
	if err != nil {
		return nil, fmt.Errorf("connect to the sidecar: %w", err)
	}
	if err := client.SaveState(ctx, "store", "last-order", item, nil); err != nil {
		return nil, fmt.Errorf("save the order: %w", err)
	}
	saved, err := client.GetState(ctx, "store", "last-order", nil)
	if err != nil {
		return nil, fmt.Errorf("read the order: %w", err)
	}
	if err := client.PublishEvent(ctx, "pubsub", "orders", item, dapr.PublishEventWithContentType("text/plain")); err != nil {
		return nil, fmt.Errorf("publish the order: %w", err)
	}
	greeting, err := client.InvokeMethod(ctx, "orders", "greeting", "get")
	if err != nil {
		return nil, fmt.Errorf("invoke an app: %w", err)
	}
	secret, err := client.GetSecret(ctx, "secrets", "password", nil)
	if err != nil {
		return nil, fmt.Errorf("read a secret: %w", err)
	}
	return map[string]any{"saved": string(saved.Value), "greeting": string(greeting), "secretLength": len(secret["password"])}, nil
}

// handleEvent receives the events of spec.dapr.subscriptions. An empty 200 acknowledges one, and a 404 drops it.
func handleEvent(w http.ResponseWriter, r *http.Request) {
	var event struct {
		Data any `json:"data"`
	}
	if err := json.NewDecoder(r.Body).Decode(&event); err != nil {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	log.Printf("delivered: %v", event.Data)
}
