package control

import (
	"encoding/json"
	"net"
	"time"
)

// Stream carries JSON messages over a connection. Send and Receive fail after streamTimeout.
type Stream struct {
	conn    net.Conn
	decoder *json.Decoder
}

// NewStream returns a Stream over conn, which the caller closes.
func NewStream(conn net.Conn) *Stream { return &Stream{conn: conn, decoder: json.NewDecoder(conn)} }

// Send writes one message.
func (s *Stream) Send(message any) error {
	if err := s.conn.SetWriteDeadline(time.Now().Add(streamTimeout)); err != nil {
		return err
	}
	return json.NewEncoder(s.conn).Encode(message)
}

// Receive decodes the next message into message.
func (s *Stream) Receive(message any) error {
	if err := s.conn.SetReadDeadline(time.Now().Add(streamTimeout)); err != nil {
		return err
	}
	return s.decoder.Decode(message)
}
